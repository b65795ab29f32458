// Reads rows of inputs and then outputs from standard input. For each it prints the mean, the variance and
// the Jacobian that the model predicted, and then learns the row.
#include <cstdio>

#include "srfgp_$name.hpp"

namespace gp = srfgp_$name;

static gp::Model model;

template <typename Row>
bool read_row(Row& row) {
  for (double& value : row)
    if (std::scanf("%lf", &value) != 1) return false;
  return true;
}

template <typename Row>
void print_row(const Row& row) {
  for (double value : row) std::printf("%.17g ", value);
}

int main() {
  gp::Input x{};
  gp::Output y{};
  while (read_row(x) && read_row(y)) {
    const gp::Prediction prediction = model.predict(x);
    print_row(prediction.mean);
    print_row(prediction.variance);
    for (const gp::Input& slopes : model.jacobian(x)) print_row(slopes);
    std::printf("\n");
    if (!model.update(x, y)) std::fprintf(stderr, "that row is not finite, so it was not learned\n");
  }
}

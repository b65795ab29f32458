"""The true car, and the rules that step it round a track. Learning agents import none of it."""

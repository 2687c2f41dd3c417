"""The engine that runs the programs in `stan/` on CmdStan."""

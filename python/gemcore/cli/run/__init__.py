"""What every command does around its job: the loop, the output and the state."""

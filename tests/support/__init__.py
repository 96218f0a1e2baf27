"""What the tests share: log writers, the command line, and real hosts."""

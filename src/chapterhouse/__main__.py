"""Where the `chapters` process starts, also as `python -m chapterhouse`."""

import gc


def main() -> None:
    # Imports make many objects and no garbage, so collecting during them and at exit only delays a short command.
    gc.set_threshold(50_000)
    from chapterhouse import cli

    try:
        cli.main(prog_name="chapters")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()

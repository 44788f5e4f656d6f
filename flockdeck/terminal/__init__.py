"""The emulator, and the encoding of keys. Nothing here does I/O."""

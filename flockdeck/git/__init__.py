"""Git, with no deck. All but `branch` waits for the disk, so call it in a thread."""

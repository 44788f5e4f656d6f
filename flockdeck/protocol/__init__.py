"""Operations, models, errors and events: all that crosses the control socket."""

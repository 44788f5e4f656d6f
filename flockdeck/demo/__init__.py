"""`flockdeck demo`: a team of scripted agents at work on a throw-away project."""

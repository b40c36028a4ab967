"""Facts gathered for showing, which the command line and the web page share."""

"""`--with`: convert the libraries that a project stands on."""

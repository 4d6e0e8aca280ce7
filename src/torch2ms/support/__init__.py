"""The source of `ms_support`. A port receives only the definitions that it uses."""

"""A regular package, so that it takes precedence over the `tests` package that tosa-tools installs."""

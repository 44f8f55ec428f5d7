"""Weather measured at points: the producers' layouts, quality checks, and the step from stations to regions."""

"""Turn daily weather into monthly exposure by region."""

"""What each producer publishes, and how its files become °C, mm, text region ids and harvest years."""

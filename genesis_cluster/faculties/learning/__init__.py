"""What makes the next goal cheaper: schemas, forecasts and dreams."""

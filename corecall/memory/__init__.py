"""What is stored: records, events, the reducer and the stores."""

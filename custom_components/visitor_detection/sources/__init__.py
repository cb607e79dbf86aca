"""Input from Home Assistant: live states, recorder history and calendars."""

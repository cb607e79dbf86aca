"""The `send_notice` action: which notices are due, their messages, buttons and delivery."""

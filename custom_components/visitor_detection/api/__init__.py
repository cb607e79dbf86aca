"""The external interfaces: the card's panel and websocket commands, the report and Assist."""

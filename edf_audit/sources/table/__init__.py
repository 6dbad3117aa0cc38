"""Tables, from files as people save them and from memory."""

"""What more than one method needs. Nothing here imports a method."""

"""What Genesis may never change about itself."""

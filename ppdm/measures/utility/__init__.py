"""What a release or a model keeps: information, associations, patterns and accuracy."""

"""Changes to how a photo is framed and lit."""

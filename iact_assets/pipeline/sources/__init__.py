"""From predictions to response, detections and DL3."""

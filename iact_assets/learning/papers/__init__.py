"""The experiments of the TAIGA and CTA papers: images in, findings out."""

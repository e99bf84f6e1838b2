"""The HTML report: summarise the predictions, match the labels, draw the page."""

"""Feature selection, trees and the other classifiers."""

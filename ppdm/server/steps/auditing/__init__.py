"""The audit's plan, and what its counts say about the trees and the merged table."""

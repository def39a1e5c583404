"""The rules for every language that tree-sitter reads, written once for all grammars."""

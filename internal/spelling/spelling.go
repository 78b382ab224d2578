// Package spelling finds the word that a user probably meant.
package spelling

import (
	"fmt"
	"strings"
)

// longest bounds the work on a word that nobody typed by hand.
const longest = 256

// Nearest returns the known word that is fewest slips of the hand away from
// word, if any is near enough to suggest. Case does not count, and of equally
// near words the first in alphabetical order wins, whatever the order of known.
func Nearest(word string, known []string) (string, bool) {
	if word == "" || len(word) > longest {
		return "", false
	}
	typed := []rune(strings.ToLower(word))
	limit := min(1+len(typed)/4, 3)
	best, fewest := "", limit+1
	for _, candidate := range known {
		meant := []rune(strings.ToLower(candidate))
		if gap := len(meant) - len(typed); gap > limit || -gap > limit {
			continue
		}
		slips := distance(typed, meant)
		if slips >= max(len(typed), len(meant)) {
			continue // Nothing in common.
		}
		if slips < fewest || slips == fewest && candidate < best {
			best, fewest = candidate, slips
		}
	}
	return best, fewest <= limit
}

// Hint ends an error about word with a question about the Nearest one, or else is empty.
func Hint(word string, known []string) string {
	if nearest, ok := Nearest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}

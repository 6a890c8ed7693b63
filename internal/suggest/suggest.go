// Package suggest finds the known word that a misspelt one was meant to be.
package suggest

import "strings"

// longestWord bounds the work spent on input that is plainly not a typo.
const longestWord = 100

// Nearest returns the known word with the fewest edits from word, ignoring
// case, or "" if none is known.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), longestWord)])
	nearest, fewest := "", 0
	for _, candidate := range known {
		if n := edits(word, strings.ToLower(candidate)); nearest == "" || n < fewest {
			nearest, fewest = candidate, n
		}
	}
	return nearest
}

// edits is the Levenshtein distance in bytes.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

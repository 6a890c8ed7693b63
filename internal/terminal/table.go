package terminal

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// widestPadded keeps one very long cell from widening every row.
const widestPadded = 100

// Table lines up escaped cells by the width that they take on screen.
type Table struct {
	// Indent starts each line.
	Indent string

	rows  [][]string
	right map[int]bool
}

// NewTable returns a table with the given headings. A heading that starts
// with ">" aligns its column to the right.
func NewTable(headings ...string) *Table {
	t := &Table{right: map[int]bool{}}
	row := make([]string, len(headings))
	for i, heading := range headings {
		row[i], t.right[i] = strings.CutPrefix(heading, ">")
	}
	t.rows = [][]string{row}
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Escape(cell)
	}
	t.rows = append(t.rows, row)
}

// Len returns the number of rows below the headings.
func (t *Table) Len() int { return len(t.rows) - 1 }

// WriteTo writes the rows to w.
func (t *Table) WriteTo(w io.Writer) (int64, error) {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			if n := Width(cell); n <= widestPadded {
				widths[i] = max(widths[i], n)
			}
		}
	}
	var written int64
	for _, row := range t.rows {
		line := t.Indent
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, widths[i]-Width(cell)))
			if t.right[i] {
				line += padding + cell + "  "
			} else {
				line += cell + padding + "  "
			}
		}
		n, err := io.WriteString(w, strings.TrimRight(line, " ")+"\n")
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, nil
}

// Width returns the columns that text takes.
func Width(text string) int {
	columns := 0
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if r <= unicode.MaxASCII {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Shorten cuts text to at most columns, and marks a cut with "...".
func Shorten(text string, columns int) string {
	if Width(text) <= columns {
		return text
	}
	const mark = "..."
	used := len(mark)
	for i, r := range text {
		if used += runeWidth(r); used > columns {
			return text[:i] + mark[:min(len(mark), max(0, columns))]
		}
	}
	return text
}

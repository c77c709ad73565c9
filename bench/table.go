package main

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A table gathers rows and prints them as aligned Markdown.
type table struct {
	title string
	rows  [][]string
}

func newTable(title string, columns ...string) *table {
	return &table{title, [][]string{columns}}
}

// add appends a row, with one cell for each column.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) print() {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	fmt.Printf("\n%s\n\n", t.title)
	for n, row := range t.rows {
		for i, cell := range row {
			fmt.Printf("| %-*s ", widths[i], cell)
		}
		fmt.Println("|")
		if n == 0 {
			for _, width := range widths {
				fmt.Print("|", strings.Repeat("-", width+2))
			}
			fmt.Println("|")
		}
	}
}

// summary gathers the ratios that have a target, and is printed last.
var summary = newTable("Beside the peers", "work", "beside", "ratio", "target")

// ratio formats a/b, such as "4.2×".
func ratio[T ~int64 | ~float64](a, b T) string {
	return fmt.Sprintf("%.1f×", float64(a)/float64(b))
}

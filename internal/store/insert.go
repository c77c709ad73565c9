package store

import (
	"strconv"
	"strings"
)

// An insertion adds rows to one table, in as few statements as suit the database. PostgreSQL opens
// every index and prepares each one's condition anew for each statement, which costs more than a row does.
type insertion struct {
	width int            // columns
	texts map[int]string // by the number of rows
}

// rowsAtOnce are the numbers of rows that a statement may have. They are few, since each is prepared on each connection.
var rowsAtOnce = []int{64, 16, 4, 1}

// statementBytes bounds a statement of several rows, so that a large row goes by itself.
const statementBytes = 1 << 20

// newInsertion takes the table with its columns, and what follows the values.
func newInsertion(into, ending string) insertion {
	in := insertion{strings.Count(into, ",") + 1, map[int]string{}}
	for _, count := range rowsAtOnce {
		rows := make([]string, count)
		for row := range rows {
			params := make([]string, in.width)
			for column := range params {
				params[column] = "$" + strconv.Itoa(row*in.width+column+1)
			}
			rows[row] = "(" + strings.Join(params, ", ") + ")"
		}
		in.texts[count] = `INSERT INTO ` + into + ` VALUES ` + strings.Join(rows, ", ") + ending
	}
	return in
}

// insertStatements gives the statements that add the items, in their order.
func insertStatements[T any](tx *Tx, in insertion, items []T, row func(T) []any) (statements []statement) {
	args := make([]any, 0, len(items)*in.width)
	for _, item := range items {
		args = append(args, row(item)...)
	}
	for args = encode(args); len(args) > 0; {
		count := 1
		for _, count = range rowsAtOnce {
			if end := count * in.width; count <= tx.database.mostRowsAtOnce() && end <= len(args) && (count == 1 || bytesIn(args[:end]) <= statementBytes) {
				break
			}
		}
		statements = append(statements, statement{in.texts[count], call{args: args[:count*in.width]}})
		args = args[count*in.width:]
	}
	return statements
}

func bytesIn(args []any) (total int) {
	for _, arg := range args {
		data, _ := arg.([]byte)
		total += len(data)
	}
	return total
}

// insertEach is [execEach] for an insertion.
func insertEach[T any](tx *Tx, in insertion, items []T, row func(T) []any) error {
	for _, s := range insertStatements(tx, in, items, row) {
		if err := tx.later(s.query, s.args...); err != nil {
			return err
		}
	}
	return nil
}

package database

import (
	"cmp"
	"strings"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// mysqlStates are PostgreSQL's states for the errors that MySQL gives only a general or a misleading one.
var mysqlStates = map[uint16]string{
	1040: "53300", 1203: "53300", 1226: "53300", // too many connections
	1053: "57P01", 1927: "57P01", 4031: "57P05", // the server has ended the session
	1205: stateLocked, 3572: stateLocked,
	1020: "40001",
	1290: stateReadOnly, 1836: stateReadOnly, // a replica
	1062: "23505", 1586: "23505", 1451: "23503", 1452: "23503", 1048: "23502", 1364: "23502", 3819: "23514", 4025: "23514",
	1146: "42P01", 1054: "42703",
	1153: stateBadValue, // the packet is too large, and would be again
	3024: "57014", 1969: "57014",
}

func mysqlState(refusal *mysql.MySQLError) string {
	if state, known := mysqlStates[refusal.Number]; known {
		return state
	} else if refusal.SQLState == [5]byte{} {
		return stateGeneral
	}
	return string(refusal.SQLState[:])
}

// sqliteStates are PostgreSQL's states for SQLite's codes. An extended code that is not here counts as its primary one.
var sqliteStates = map[int]string{
	sqlite3.SQLITE_ERROR: stateSyntax, sqlite3.SQLITE_BUSY: stateLocked, sqlite3.SQLITE_LOCKED: stateLocked, sqlite3.SQLITE_PROTOCOL: stateLocked,
	sqlite3.SQLITE_BUSY_SNAPSHOT: "40001", sqlite3.SQLITE_AUTH: "42501", sqlite3.SQLITE_PERM: "42501", sqlite3.SQLITE_READONLY: stateReadOnly,
	sqlite3.SQLITE_CONSTRAINT: "23000", sqlite3.SQLITE_CONSTRAINT_UNIQUE: "23505", sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY: "23505", sqlite3.SQLITE_CONSTRAINT_ROWID: "23505",
	sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY: "23503", sqlite3.SQLITE_CONSTRAINT_NOTNULL: "23502", sqlite3.SQLITE_CONSTRAINT_CHECK: "23514",
	sqlite3.SQLITE_CONSTRAINT_TRIGGER: "P0001", sqlite3.SQLITE_CONSTRAINT_DATATYPE: stateBadValue, sqlite3.SQLITE_MISMATCH: stateBadValue, sqlite3.SQLITE_TOOBIG: "54000",
	sqlite3.SQLITE_NOMEM: "53200", sqlite3.SQLITE_FULL: "53100", sqlite3.SQLITE_INTERRUPT: "57014", sqlite3.SQLITE_IOERR: "58030", sqlite3.SQLITE_CANTOPEN: "58P01",
	sqlite3.SQLITE_CORRUPT: "XX001", sqlite3.SQLITE_NOTADB: "XX001",
}

func sqliteState(refusal *sqlite.Error) string {
	for words, state := range map[string]string{"no such table": "42P01", "no such column": "42703"} {
		if refusal.Code() == sqlite3.SQLITE_ERROR && strings.Contains(refusal.Error(), words) {
			return state
		}
	}
	const primary = 0xff
	return cmp.Or(sqliteStates[refusal.Code()], sqliteStates[refusal.Code()&primary], stateGeneral)
}

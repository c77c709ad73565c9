package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// A List is one page of a collection, newest first.
type List[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
	// A list that takes count=true gives these.
	Count       *int64 `json:"count,omitempty" doc:"How many items all of its pages have, if that was asked for"`
	CountCapped bool   `json:"count_capped,omitzero" required:"false" doc:"There are more than count, at which counting stopped"`
}

const defaultPage, largestPage = 100, 1000

// pageBytes ends a page early. A thousand runs with large results would not fit in memory.
const pageBytes = 16 << 20

// replyList sends a page. fetch is asked for one item more, to tell whether there is a next.
func replyList[S, T any](r *request, fetch func(store.Page) ([]S, error), show func(S) (cursor int64, item T)) error {
	return replyCounted(r, nil, fetch, show)
}

// mostCounted keeps a count cheap on any store.
const mostCounted = 10_000

// replyCounted is replyList for a route that takes count=true. count may stop at its limit.
func replyCounted[S, T any](r *request, count func(limit int) (int64, error), fetch func(store.Page) ([]S, error), show func(S) (cursor int64, item T)) error {
	query := r.URL.Query()
	limit, err := readLimit(query)
	if err != nil {
		return err
	}
	page := store.Page{Limit: limit}
	if text := query.Get("cursor"); text != "" {
		if page.Before, err = strconv.ParseInt(text, 10, 64); err != nil {
			return refusal.Invalid.Errorf("cursor must be the next of an earlier page")
		}
	}
	counted, err := readFlag(query, "count")
	if err != nil {
		return err
	}
	found, err := fetchWithinBudget(r, store.Page{Before: page.Before, Limit: page.Limit + 1}, fetch)
	if err != nil {
		return err
	}
	var list List[T]
	var bytes int
	for i, stored := range found[:min(len(found), page.Limit)] {
		cursor, item := show(stored)
		if sized, ok := any(stored).(store.Sized); ok {
			bytes += sized.Size()
		}
		if list.Items = append(list.Items, item); i == page.Limit-1 && len(found) > page.Limit || bytes >= pageBytes {
			list.Next = new(fmt.Sprint(cursor))
			break
		}
	}
	if counted {
		total := int64(len(list.Items))
		if list.Next != nil || page.Before != 0 {
			if total, err = count(mostCounted + 1); err != nil {
				return err
			}
		}
		list.Count, list.CountCapped = new(min(total, mostCounted)), total > mostCounted
	}
	return r.reply(http.StatusOK, list)
}

func readLimit(query url.Values) (int, error) {
	if query.Get("limit") == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 || limit > largestPage {
		return 0, refusal.Invalid.Errorf("limit must be from 1 to %d", largestPage)
	}
	return limit, nil
}

// readFlag reads a query parameter that is true or false. One that has no value is true.
func readFlag(query url.Values, name string) (bool, error) {
	if query.Get(name) == "" {
		return query.Has(name), nil
	}
	flag, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, refusal.Invalid.Errorf("%s must be true or false", name)
	}
	return flag, nil
}

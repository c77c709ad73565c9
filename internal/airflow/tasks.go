package airflow

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// A Task is a task instance: one task of one DAG run, or one item of a mapped task.
type Task struct {
	ID        string    `json:"task_id"`
	MapIndex  int       `json:"map_index"` // -1 unless it is mapped
	State     string    `json:"state"`
	Try       int       `json:"try_number"`
	StartDate time.Time `json:"start_date"`
	EndDate   time.Time `json:"end_date"`
}

// Name is such as load, or load[2] for an item of a mapped task.
func (t Task) Name() string {
	if t.MapIndex < 0 {
		return t.ID
	}
	return fmt.Sprintf("%s[%d]", t.ID, t.MapIndex)
}

// Tasks lists the task instances of a DAG run.
func (c *Client) Tasks(ctx context.Context, id RunID) (tasks []Task, err error) {
	api, err := c.version(ctx)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	if api == v2 {
		query.Set("order_by", "id") // the default order has ties, which pages may split differently
	}
	for {
		p, err := c.page(ctx, id.path()+"/taskInstances", query, len(tasks))
		if tasks = append(tasks, p.Tasks...); err != nil || len(p.Tasks) == 0 || len(tasks) >= p.Total {
			return tasks, err
		}
	}
}

// Clear has task instances run again, and reopens their DAG run. Airflow 2 can only
// clear every item of a mapped task.
func (c *Client) Clear(ctx context.Context, id RunID, tasks []Task) error {
	api, err := c.version(ctx)
	if err != nil {
		return err
	}
	var whole, items []any
	for _, task := range tasks {
		if api == v2 && task.MapIndex >= 0 {
			items = append(items, []any{task.ID, task.MapIndex})
		} else if !slices.Contains(whole, any(task.ID)) {
			whole = append(whole, task.ID)
		}
	}
	var cleared page
	err = c.call(ctx, http.MethodPost, dagPath(id.DAG)+"/clearTaskInstances", map[string]any{
		"dag_run_id": id.ID, "task_ids": append(whole, items...), "dry_run": false, "only_failed": false, "reset_dag_runs": true,
	}, &cleared)
	if err == nil && len(cleared.Tasks) == 0 {
		return refused("Airflow cleared nothing: the DAG %q no longer has those tasks", id.DAG)
	}
	return err
}

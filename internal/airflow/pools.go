package airflow

import (
	"context"
	"net/http"
	"net/url"
)

const (
	// ours is the description of what Pollen has created, and so may change.
	ours = "Managed by Pollen"
	// poolVariable, with a DAG's id, is the Variable that the plugin's task_policy reads.
	poolVariable = "pollen_pool."
)

// PutPool creates a pool, or resizes it. One that Pollen did not create keeps its size.
func (c *Client) PutPool(ctx context.Context, name string, slots int) error {
	var pool struct {
		Slots       int    `json:"slots"`
		Description string `json:"description"`
	}
	path := "/pools/" + url.PathEscape(name)
	err := c.call(ctx, http.MethodGet, path, nil, &pool)
	if isAbsent(err) {
		return c.create(ctx, "/pools", map[string]any{"name": name, "slots": slots, "description": ours})
	}
	if err != nil || pool.Description != ours || pool.Slots == slots {
		return err
	}
	return c.call(ctx, http.MethodPatch, path+"?update_mask=slots", map[string]any{"slots": slots}, nil)
}

// Bind tells the plugin which pool a DAG's tasks belong in.
func (c *Client) Bind(ctx context.Context, dag, pool string) error {
	var variable struct {
		Value string `json:"value"`
	}
	path, body := variablePath(dag), map[string]any{"key": poolVariable + dag, "value": pool, "description": ours}
	err := c.call(ctx, http.MethodGet, path, nil, &variable)
	if isAbsent(err) {
		return c.create(ctx, "/variables", body)
	}
	if err != nil || variable.Value == pool {
		return err
	}
	return c.call(ctx, http.MethodPatch, path, body, nil)
}

// Unbind undoes Bind.
func (c *Client) Unbind(ctx context.Context, dag string) error {
	if err := c.call(ctx, http.MethodDelete, variablePath(dag), nil, nil); !isAbsent(err) {
		return err
	}
	return nil
}

func variablePath(dag string) string { return "/variables/" + url.PathEscape(poolVariable+dag) }

// create takes a conflict for another instance's having been first.
func (c *Client) create(ctx context.Context, collection string, body any) error {
	if err := c.call(ctx, http.MethodPost, collection, body, nil); statusOf(err) != http.StatusConflict {
		return err
	}
	return nil
}

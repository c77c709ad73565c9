package api

import (
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/store"
)

func (s *server) auditRoutes() []route {
	return []route{
		{"GET", "/v1/audit", auth.Read, s.listAudit, doc{
			summary: "List the audit trail", query: []string{"rule", "message_id", "outcome", "kind"}, list: true, reply: store.AuditRecord{},
		}},
	}
}

func (s *server) listAudit(r *request) error {
	query := r.URL.Query()
	if err := s.checkFilters(r, "rule", "outcome", "kind"); err != nil {
		return err
	}
	filter := store.AuditFilter{Owner: r.who.Owner, Rule: query.Get("rule"), MessageID: query.Get("message_id"), Outcome: query.Get("outcome"), Kind: query.Get("kind")}
	return replyList(r, func(page store.Page) ([]*store.AuditRecord, error) {
		return s.store.Read(r.Context()).AuditTrail(filter, page)
	},
		func(record *store.AuditRecord) (int64, *store.AuditRecord) { return record.Seq, record })
}

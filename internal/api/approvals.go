package api

import (
	"net/http"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Verdict answers an approval.
type Verdict struct {
	Approved bool   `json:"approved"`
	Comment  string `json:"comment,omitempty"`
}

func (s *server) approvalRoutes() []route {
	const one = "/v1/approvals/{id}"
	return []route{
		{"GET", "/v1/approvals", auth.Read, s.listApprovals, doc{summary: "List the open approvals that a client owns or may answer", list: true, reply: runs.Approval{}}},
		{"GET", one, auth.Read, s.showApproval, doc{summary: "Show an approval", reply: runs.Approval{}}},
		// A grant to trigger is not enough, or whoever starts a run could approve it.
		{"POST", one, auth.Manage, s.answerApproval, doc{summary: "Approve or reject", body: Verdict{}, reply: store.Answer{}}},
	}
}

// approvalParamBytes bounds the parameters that are shown with an approval.
const approvalParamBytes = 4 << 10

func (s *server) listApprovals(r *request) error {
	read := s.store.Read(r.Context())
	var params map[int64][]byte
	return replyList(r, func(page store.Page) ([]*store.Approval, error) {
		open, err := read.OpenApprovals(r.who.Owner, time.Now(), page)
		if len(open) == 0 {
			return nil, err
		}
		asking := make([]int64, len(open))
		for i, a := range open {
			asking[i] = a.Run
		}
		params, err = read.SmallParams(r.who.Owner, asking, approvalParamBytes)
		return open, err
	}, func(a *store.Approval) (int64, runs.Approval) { return a.Seq, shownApproval(r, a, params[a.Run]) })
}

func shownApproval(r *request, a *store.Approval, params []byte) runs.Approval {
	shown := runs.ApprovalOf(a)
	shown.Params = params
	heedRole(r, &shown)
	return shown
}

// heedRole narrows what an approval, which may be nil, says of the caller's client to the caller.
func heedRole(r *request, a *runs.Approval) {
	if a != nil {
		a.MayAnswer = a.MayAnswer && r.who.Can(auth.ToOperate)
	}
}

func (s *server) showApproval(r *request) error {
	a, err := s.Runner.FindApproval(r.Context(), r.who.Owner, r.PathValue("id"))
	if err != nil {
		return err
	}
	params, err := s.store.Read(r.Context()).SmallParams(r.who.Owner, []int64{a.Run}, approvalParamBytes)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, shownApproval(r, a, params[a.Run]))
}

func (s *server) answerApproval(r *request) error {
	approval, err := s.Runner.FindApproval(r.Context(), r.who.Owner, r.PathValue("id"))
	if err != nil {
		return err
	}
	body, err := s.object(r)
	if err != nil {
		return err
	}
	for _, key := range body.Keys() {
		if key != "approved" && key != "comment" {
			return refusal.Invalid.Errorf("unknown key %q; the keys are approved and comment", key)
		}
	}
	given, _ := body.Get("approved")
	approved, ok := given.(bool)
	if !ok {
		return refusal.Invalid.Errorf("approved must be true or false")
	}
	given, _ = body.Get("comment")
	comment, ok := given.(string)
	if !ok && given != nil {
		return refusal.Invalid.Errorf("comment must be text")
	}
	answer, err := s.Runner.Answer(r.Context(), r.who, approval, approved, comment)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, answer)
}

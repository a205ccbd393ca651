// Package simulator runs pull requests against an in-memory forge, repository, lock table and infrastructure, so
// that the domain packages can be tested on thousands of histories per second. The end-to-end tests cover the real
// components.
package simulator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/vcs"
)

// Simulated users. All except Reader have write access.
var (
	Author         = vcs.User{ID: 1, Login: "author"}
	Reviewer       = vcs.User{ID: 2, Login: "reviewer"}
	SecondReviewer = vcs.User{ID: 3, Login: "second"}
	Reader         = vcs.User{ID: 4, Login: "reader"}
)

// OtherPullRequestNumber is the number of the pull request that competes for locks.
const OtherPullRequestNumber = 99

const maxConcurrentRuns = 3

// Simulator is a pull request and its environment. State reflects a change to Forge only after Reconcile.
type Simulator struct {
	State *pullrequest.State
	// Forge is the current state of the forge.
	Forge pullrequest.ForgeSnapshot
	// Rules take effect with the next push.
	Rules rules.Rules
	// Units is in dependency order.
	Units []*Unit
	Plans map[rollout.RunID]*Plan

	// PublishedPlans holds the last published plan with changes of each unit.
	PublishedPlans map[unit.ID]*Plan
	// Replies and Outcomes accumulate everything that Terrace has posted.
	Replies  []string
	Outcomes []pullrequest.ApplyOutcome
	// OnApplyStart is called when an apply starts to change infrastructure.
	OnApplyStart func(*Unit, *Plan)

	serial           int64
	baseSerial       int64
	coveredRevisions map[string]int64
	// group is nil for a single pull request.
	group *Group
	// changedBaseUnits lists the units that the group changed on the base branch since the last analysis.
	changedBaseUnits []unit.ID
}

// New returns a simulator for a pull request without changes, under the default rules. All units except the new ones
// are deployed.
func New(units ...*Unit) *Simulator {
	s := &Simulator{
		State: &pullrequest.State{
			Number: 1, Server: pullrequest.ServerInfo{CommandPrefix: "terrace"}, Now: time.Unix(0, 0),
			Records: rollout.Records{}, Runs: map[unit.ID]rollout.Run{}, Diffs: map[gitid.Commit]string{},
		},
		Forge: pullrequest.ForgeSnapshot{PullRequest: vcs.PullRequest{
			Repo: vcs.Repo{DefaultBranch: "main"}, Number: 1, Author: Author, State: vcs.Open, BaseBranch: "main",
		}},
		Rules: rules.Rules{Approvals: 1}, Units: units, OnApplyStart: func(*Unit, *Plan) {},
		Plans: map[rollout.RunID]*Plan{}, PublishedPlans: map[unit.ID]*Plan{}, coveredRevisions: map[string]int64{},
	}
	for _, u := range units {
		if u.Actual = new(DeployedState); !u.IsNew {
			s.deployPlan(u, s.buildPlan(u, nil))
		}
	}
	s.Push()
	return s
}

func (s *Simulator) nextSerial() int64 {
	s.serial++
	return s.serial
}

// GetUnit returns the unit unitID.
func (s *Simulator) GetUnit(unitID unit.ID) *Unit {
	return s.Units[slices.IndexFunc(s.Units, func(u *Unit) bool { return u.ID == unitID })]
}

// SubmitReview replaces the review of user and returns its ID. An empty state dismisses the review.
func (s *Simulator) SubmitReview(user vcs.User, state vcs.ReviewState) string {
	s.Forge.Reviews = slices.DeleteFunc(s.Forge.Reviews, func(review requirements.Review) bool { return review.User == user })
	review := vcs.Review{ID: fmt.Sprint(s.nextSerial()), User: user, State: state, Commit: s.Forge.PullRequest.Head}
	if state != "" {
		s.Forge.Reviews = append(s.Forge.Reviews, requirements.Review{Review: review, Access: getAccess(user)})
	}
	return review.ID
}

func getAccess(user vcs.User) vcs.Access {
	if user == Reader {
		return vcs.Read
	}
	return vcs.Write
}

// NewComment returns a comment received now. It is handled when passed to Reconcile.
func (s *Simulator) NewComment(user vcs.User, body string) pullrequest.Comment {
	workflow := s.State.Workflow
	return pullrequest.Comment{
		ID: s.nextSerial(), Author: user, Body: body, Access: getAccess(user), Revision: workflow.Revision, Head: workflow.Head, ReceivedAt: s.State.Now,
	}
}

// RunCommand handles body as a command from Author and returns the replies. An accepted apply has none yet.
func (s *Simulator) RunCommand(body string) string { return s.Reconcile(s.NewComment(Author, body)) }

// Reconcile synchronizes the pull request with the forge, handles comments and returns the replies.
func (s *Simulator) Reconcile(comments ...pullrequest.Comment) string {
	replyCount := len(s.Replies)
	snapshot := s.Forge
	snapshot.Reviews = s.observeReviews()
	s.UpdateState(func(state *pullrequest.State) {
		state.Observe(snapshot, s.buildAnalysis())
		for _, comment := range comments {
			pullrequest.HandleCommand(state, comment)
		}
	})
	return strings.Join(s.Replies[replyCount:], "\n")
}

func (s *Simulator) observeReviews() []requirements.Review {
	reviews := slices.Clone(s.Forge.Reviews)
	for i, review := range reviews {
		if _, seen := s.coveredRevisions[review.ID]; !seen {
			s.coveredRevisions[review.ID] = int64(s.State.Workflow.Revision)
		}
		reviews[i].CoveredRevision = s.coveredRevisions[review.ID]
	}
	return reviews
}

// PublishComment simulates writing the pull request comment.
func (s *Simulator) PublishComment() {
	if !s.State.HasActiveRun(rollout.PlanRun) {
		s.PublishedPlans = maps.Clone(s.PublishedPlans)
		for _, status := range s.State.Evaluate().Units {
			if status.HasChanges() {
				s.PublishedPlans[status.ID] = s.Plans[status.Plan.ID]
			}
		}
	}
	if pending, hasChanges := s.State.GetPendingRevision(); hasChanges {
		s.observeReviews()
		s.State.PublishRevision(pending)
	}
}

// UpdateState calls update and schedules the next runs, like one server transaction.
func (s *Simulator) UpdateState(update func(*pullrequest.State)) {
	state := s.State
	state.Effects = pullrequest.Effects{}
	update(state)
	_ = s.newScheduler().Schedule(context.Background()) // The backend returns no errors.
	if notices := state.Effects.Notices; len(notices) > 0 {
		s.Replies = append(s.Replies, render.FormatReplies(view.Build(state, nil), notices, nil)...)
	}
	s.Outcomes = append(s.Outcomes, state.Effects.Outcomes...)
	s.enqueueApplyEvents()
	if state.Effects.NeedsAnalysis {
		s.Reconcile()
	}
}

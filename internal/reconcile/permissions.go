package reconcile

import (
	"context"
	"errors"
	"slices"

	"terrace/internal/publish"
	"terrace/internal/pullrequest"
	"terrace/internal/requirements"
	"terrace/vcs"
)

// permissionResolver reads users' access levels and team memberships from the forge.
type permissionResolver struct {
	forge    vcs.Forge
	repo     vcs.Repo
	analysis *pullrequest.Analysis
}

func (r *permissionResolver) addReviews(ctx context.Context, snapshot *pullrequest.ForgeSnapshot) error {
	reviews, err := r.forge.ListReviews(ctx, snapshot.PullRequest)
	if err != nil {
		return err
	}
	for _, review := range reviews {
		access, teams, err := r.getPermissions(ctx, review.User)
		if err != nil {
			return err
		}
		snapshot.Reviews = append(snapshot.Reviews, requirements.Review{Review: review, Access: access, Teams: teams})
	}
	if r.analysis.Rules.Mergeable {
		snapshot.MergeBlockers, err = r.forge.ListMergeBlockers(ctx, snapshot.PullRequest, []string{publish.PlanStatus, publish.ApplyStatus})
	}
	return err
}

func (r *permissionResolver) getPermissions(ctx context.Context, user vcs.User) (vcs.Access, []string, error) {
	access, err := r.forge.GetAccess(ctx, r.repo, user)
	if err != nil || access < vcs.Write || r.analysis == nil {
		return access, nil, err
	}
	teams := r.analysis.ListRelevantTeams(r.forge.Info().Kind)
	var errs error
	teams = slices.DeleteFunc(teams, func(team string) bool {
		isMember, err := r.forge.IsTeamMember(ctx, r.repo, team, user)
		errs = errors.Join(errs, err)
		return !isMember
	})
	return access, teams, errs
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/publish"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

const networkUnit = "live/env1/network"

// demoPullRequest is a pull request and the number of bot comments printed so far.
type demoPullRequest struct {
	*environment

	pr           forgetest.PullRequest
	head         gitid.Commit
	printedCount int
}

func (e *environment) runScenario(ctx context.Context) error {
	e.printStep("Open a pull request with a new environment: a network, a database in that network, and two apps that depend on both.")
	demoPR, err := e.openPullRequest(ctx, "Add env1", "add-env1", e.files)
	if err != nil {
		return err
	}
	if err := demoPR.printNextComment(ctx); err != nil {
		return err
	}
	e.printDetailf("No resource exists yet, but the apps' plans already use the database's planned host output.")
	e.printDetailf("The database's preview names the pending network ID. The hash of it in the bucket's name is known after apply.")

	e.printStep("The author comments `terrace apply`, with no approval.")
	if err := demoPR.runCommand(ctx, "terrace apply"); err != nil {
		return err
	}
	if len(e.backend.Writes()) > 0 {
		return errors.New("a unit was applied without an approval")
	}

	e.printStep("The reviewer approves, and the author comments `terrace apply` again.")
	if err := e.gitea.SubmitApproval(ctx, demoPR.pr, forgetest.Reviewer); err != nil {
		return err
	}
	if err := demoPR.runCommand(ctx, "terrace apply"); err != nil {
		return err
	}
	if err := demoPR.waitForStatus(ctx, publish.ApplyStatus); err != nil {
		return err
	}
	if err := e.verifyState(); err != nil {
		return err
	}

	e.printStep("Merge the pull request, which releases its locks and deletes the stored plans.")
	return e.gitea.MergePullRequest(ctx, demoPR.pr)
}

func (e *environment) verifyState() error {
	e.printStep("Inspect the state.")
	writes := e.backend.Writes()
	for _, unit := range writes {
		for _, version := range e.backend.Versions(unit) {
			if strings.Contains(string(version), "mock") {
				return fmt.Errorf("a state version of %s contains a mock value", unit)
			}
		}
	}
	e.printDetailf("The network's id:              %v", e.backend.Outputs(networkUnit)["id"])
	e.printDetailf("The database's network_id:     %v", e.backend.Outputs("live/env1/database")["network_id"])
	e.printDetailf("The first app's database_host: %v", e.backend.Outputs("live/env1/app1")["database_host"])
	e.printDetailf("None of the %d state versions contains a mock value.", len(writes))
	return nil
}

// startInteractiveStep opens a second pull request for the user to approve and apply.
func (e *environment) startInteractiveStep(ctx context.Context) error {
	e.printStep("Try it yourself with a second pull request, which changes the network's CIDR block.")
	file := networkUnit + "/terragrunt.hcl"
	files := forgetest.Files{file: strings.Replace(e.files[file], "/16", "/12", 1)}
	demoPR, err := e.openPullRequest(ctx, "Expand the CIDR block", "expand-cidr", files)
	if err != nil {
		return err
	}
	e.printDetailf("Open %s/%s/pulls/%d", e.gitea.URL(), e.repo.Name, demoPR.pr.Number)
	e.printDetailf(
		"Sign in as %q with the password %q. Approve it under Files Changed, then comment `terrace apply`.",
		forgetest.Reviewer,
		forgetest.Password,
	)
	e.printDetailf("Terrace's web UI is at %s, with the same account.", e.server.URL())
	e.printDetailf("Press Ctrl-C to stop the servers and delete their data.")
	return nil
}

func (e *environment) openPullRequest(ctx context.Context, title, branch string, files forgetest.Files) (*demoPullRequest, error) {
	head, err := e.gitea.PushCommit(ctx, e.repo, forgetest.Change{Branch: branch, Message: title, Files: files})
	if err != nil {
		return nil, err
	}
	pr, err := e.gitea.OpenPullRequest(ctx, e.repo, forgetest.PullRequestSpec{Branch: branch, Title: title})
	if err != nil {
		return nil, err
	}
	demoPR := &demoPullRequest{environment: e, pr: pr, head: head}
	return demoPR, demoPR.waitForStatus(ctx, publish.PlanStatus)
}

func (d *demoPullRequest) runCommand(ctx context.Context, command string) error {
	if _, err := d.gitea.CreateComment(ctx, d.pr, forgetest.Author, command); err != nil {
		return err
	}
	return d.printNextComment(ctx)
}

func (d *demoPullRequest) waitForStatus(ctx context.Context, name string) error {
	return waitUntil(ctx, name, func() (bool, error) {
		statuses, err := d.gitea.GetStatuses(ctx, d.repo, d.head)
		status := statuses[name]
		if status.State == vcs.Failure {
			return false, fmt.Errorf("%s failed: %s", name, status.Description)
		}
		if status.State == vcs.Success {
			d.printDetailf("%s passed: %s", name, status.Description)
		}
		return status.State == vcs.Success, err
	})
}

// printNextComment waits for the bot's next comment and prints its Markdown.
func (d *demoPullRequest) printNextComment(ctx context.Context) error {
	return waitUntil(ctx, "Terrace's comment", func() (bool, error) {
		comments, err := d.gitea.ListComments(ctx, d.pr)
		var bodies []string
		for _, comment := range comments {
			if comment.Author == forgetest.Bot {
				bodies = append(bodies, comment.Body)
			}
		}
		if len(bodies) <= d.printedCount {
			return false, err
		}
		_, afterMarker, _ := strings.Cut(bodies[d.printedCount], "\n")
		d.printedCount++
		d.printDetailf("Terrace comments:\n")
		for line := range strings.SplitSeq(strings.TrimSpace(afterMarker), "\n") {
			d.printDetailf("│ %s", line)
		}
		fmt.Fprintln(d.out)
		return true, nil
	})
}

func waitUntil(ctx context.Context, description string, condition func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		if ok, err := condition(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", description, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

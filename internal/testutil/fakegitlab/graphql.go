package fakegitlab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// handleGraphQL responds to the queries for a note's editor and a merge request's commits.
func (s *Server) handleGraphQL(c request) fakeforge.Response {
	var body struct {
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables"`
	}
	switch err := json.Unmarshal(c.RawBody, &body); {
	case err != nil:
		return fakeforge.NewErrorResponse(http.StatusBadRequest, err.Error())
	case strings.Contains(body.Query, "lastEditedBy"):
		return respondOK(fakeforge.Object{"data": fakeforge.Object{"note": s.queryNote(body.Variables["id"])}})
	case strings.Contains(body.Query, "commits("):
		return s.queryCommits(c, body.Variables)
	default:
		return s.HandleUnimplemented(c.Request)
	}
}

func (s *Server) renderGraphQLUser(user forgetest.User) fakeforge.Object {
	if user == "" {
		return nil
	}
	return fakeforge.Object{"id": fmt.Sprint("gid://gitlab/User/", s.Account(user).ID), "username": user}
}

func (s *Server) queryNote(globalID string) fakeforge.Object {
	id, _ := strconv.Atoi(path.Base(globalID))
	for _, repo := range s.Repos {
		if _, comment := repo.FindComment(vcs.CommentID(id)); comment != nil && comment.Edited {
			return fakeforge.Object{"lastEditedBy": s.renderGraphQLUser(comment.Author)}
		} else if comment != nil {
			return fakeforge.Object{"lastEditedBy": nil}
		}
	}
	return nil
}

func (s *Server) queryCommits(c request, variables map[string]string) fakeforge.Response {
	number, _ := strconv.Atoi(variables["iid"])
	repo := s.FindRepoByName(variables["project"])
	if repo == nil || repo.FindPullRequest(number) == nil {
		return respondOK(fakeforge.Object{"data": fakeforge.Object{"project": nil}})
	}
	commits, err := repo.FindPullRequest(number).ListCommits(c.Context())
	if err != nil {
		return fakeforge.NewErrorResponse(http.StatusInternalServerError, err.Error())
	}
	start, _ := strconv.Atoi(variables["cursor"])
	end := min(start+s.options.MaxPageSize, len(commits))
	nodes := []fakeforge.Object{}
	for _, commit := range commits[start:end] {
		nodes = append(nodes, fakeforge.Object{"sha": commit.SHA, "author": s.renderGraphQLUser(commit.Author)})
	}
	page := fakeforge.Object{"nodes": nodes, "pageInfo": fakeforge.Object{"hasNextPage": end < len(commits), "endCursor": strconv.Itoa(end)}}
	return respondOK(fakeforge.Object{"data": fakeforge.Object{"project": fakeforge.Object{"mergeRequest": fakeforge.Object{"commits": page}}}})
}

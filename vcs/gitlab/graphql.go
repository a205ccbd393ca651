package gitlab

import (
	"context"
	"fmt"
	"path"
	"strconv"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/vcs"
)

// queryGraphQL returns the data of the response to query, for facts that the REST API lacks.
func queryGraphQL[T any](ctx context.Context, client *gl.Client, query string, variables map[string]any) (T, error) {
	var response struct {
		Data   T `json:"data"`
		Errors []struct {
			Message string `json:"message"`
		} `json:"errors"`
	}
	if _, err := client.GraphQL.Do(gl.GraphQLQuery{Query: query, Variables: variables}, &response, gl.WithContext(ctx)); err != nil {
		return response.Data, fmt.Errorf("send the GraphQL query: %w", err)
	}
	if len(response.Errors) > 0 {
		return response.Data, fmt.Errorf("the GraphQL query failed: %s", response.Errors[0].Message)
	}
	return response.Data, nil
}

// graphQLUser is a user in a GraphQL response. It is the zero value for null.
type graphQLUser struct {
	// GlobalID has the form gid://gitlab/User/ID.
	GlobalID string `json:"id"`
	Username string `json:"username"`
}

func (u graphQLUser) toUser() vcs.User {
	id, _ := strconv.ParseInt(path.Base(u.GlobalID), 10, 64)
	return vcs.User{ID: id, Login: u.Username}
}

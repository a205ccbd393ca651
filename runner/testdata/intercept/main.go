// Command intercept contains only the helper processes that runs start: the shim and the launcher.
package main

import "terrace/runner"

func main() { runner.Intercept() }

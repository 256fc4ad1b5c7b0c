package main

import "context"

func (a *app) hadoop(ctx context.Context, _ string, args []string) error { return a.execute(ctx, args) }

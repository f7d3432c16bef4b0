package client_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"

	"github.com/tusk/tusk/client"
)

func Example() {
	ctx := context.Background()
	cfg, err := client.LoadConfig()
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if err := c.WriteFile(ctx, "/greeting.txt", []byte("hello\n"), 0o644); err != nil {
		log.Print(err)
		return
	}
	names, err := fs.Glob(c.FS(ctx), "*.txt")
	fmt.Println(names, err)
}

// Prints each payment until it is interrupted.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	waffobridge "github.com/waffo-bridge/waffo-bridge/clients/go"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	client, err := waffobridge.New(waffobridge.Config{
		Address: os.Getenv("WAFFO_BRIDGE_GRPC_ADDR"),
		Token:   os.Getenv("WAFFO_BRIDGE_TOKEN"),
	})
	if err != nil {
		log.Fatal(err)
	}
	options := waffobridge.ConsumeOptions{Group: "example", Start: waffobridge.Earliest(), Kinds: []string{"payment"}}
	err = client.Consume(ctx, options, func(_ context.Context, delivery *waffobridge.Delivery) error {
		event := delivery.Event
		_, err := fmt.Println(event.EntityKey, event.CurrentStatus, event.GetPayment().GetOrderAmount())
		return err // nil acks; an error has the event delivered again
	})
	if err != nil {
		log.Fatal(err)
	}
}

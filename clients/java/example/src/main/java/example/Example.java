package example;

import dev.waffobridge.bridge.v1.Delivery;
import dev.waffobridge.client.Amounts;
import dev.waffobridge.client.BridgeClient;
import dev.waffobridge.client.Starts;
import java.math.BigDecimal;

public final class Example {
  public static void main(String[] args) throws InterruptedException {
    var address = System.getenv().getOrDefault("WAFFO_BRIDGE_GRPC_ADDR", "127.0.0.1:50051");
    var client = BridgeClient.builder(address).token(System.getenv("WAFFO_BRIDGE_TOKEN")).build();
    var consumer =
        client.consume("example").start(Starts.earliest()).kinds("payment").build(Example::book);
    Runtime.getRuntime().addShutdownHook(new Thread(consumer::close));
    consumer.run();
  }

  // Returning acks the event. Throwing has it sent again.
  private static void book(Delivery delivery) {
    var event = delivery.getEvent();
    var amount = Amounts.parse(event.getPayment().getOrderAmount());
    var shown = amount.map(BigDecimal::toPlainString).orElse("(no amount)");
    System.out.println(event.getEntityKey() + " " + event.getCurrentStatus() + " " + shown);
  }
}

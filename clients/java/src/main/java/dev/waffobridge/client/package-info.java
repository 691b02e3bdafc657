/**
 * Reads events from waffo-bridge, with reconnection, acknowledgement and exact amounts. Start at
 * {@link dev.waffobridge.client.BridgeClient}.
 */
package dev.waffobridge.client;

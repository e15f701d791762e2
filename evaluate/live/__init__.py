"""The benchmark of `signscout watch`, and the servers on loopback that it shares with the tests."""

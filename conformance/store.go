package conformance

func storeProperties() []property { return nil }

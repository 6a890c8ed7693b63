package conformance

func coordProperties() []property {
	return []property{
		scenario("Row24SessionOutlivesItsContext", sessionOutlivesItsContext).waiting(),
	}
}

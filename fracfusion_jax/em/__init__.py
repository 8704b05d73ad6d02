"""The radio model `em`: fractional views whose orders are found from the input, under learned gains."""
